"""JSON for the command line and the API: null for what is absent, ISO times, never NaN."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic_core import to_json


def json_text(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", indent=1).decode()


def records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return list(pa.Table.from_pandas(frame, preserve_index=False).to_pylist())
