"""benchlens.toml: a team's groups, metrics, disabled configs, log patterns and links."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from benchlens.errors import BenchlensError
from benchlens.metrics import METRICS, Metric, inferred_metric, name_and_unit, split_unit
from benchlens.table import SERIES

FILE_NAME = "benchlens.toml"
DEFAULT_GROUPS = {
    "blueberries": [
        *("nanogpt", "llama", "llama_v2_7b_16h", "sam", "sam_fast", "clip"),
        *("stable_diffusion_text_encoder", "hf_Whisper"),
    ],
    "dynamic": [
        *("cm3leon_generate", "nanogpt", "hf_T5_generate", "detectron2_fcos_r_50_fpn", "vision_maskrcnn"),
        *("dlrm", "llama", "BERT_pytorch", "hf_T5"),
        *("basic_gnn_edgecnn", "basic_gnn_gcn", "basic_gnn_gin", "basic_gnn_sage"),
    ],
}
WEB_ADDRESS = r"^https?://[^\s<>\"|]+$"
_ISSUE_LINK = re.compile(r"https?://[^\s<>\"|]+/(issues/\d+|(browse|issue)/[A-Z][A-Z0-9]*-\d+)[^\s<>\"|]*")

WebAddress = Annotated[str, Field(pattern=WEB_ADDRESS)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
ConventionName = Literal["benchlens", "penalize", "hud", "runner", "summarize_perf"]


def _from_settings_folder(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


LocalFolder = Annotated[Path, AfterValidator(_from_settings_folder)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class MetricSettings(_Section):
    label: str | None = None
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None
    threshold: Fraction | None = None
    min_effect: Fraction | None = None
    gated: bool | None = None
    gate: Fraction | None = None


class Disabled(_Section):
    """Series that are switched off on purpose. Each series column that is given narrows the entry."""

    issue: str = ""
    project: str | None = None
    suite: str | None = None
    model: str | None = None
    backend: str | None = None
    dtype: str | None = None
    mode: str | None = None
    device: str | None = None
    platform: str | None = None
    os: str | None = None
    params: str | None = None

    @property
    def where(self) -> dict[str, str]:
        return {column: value for column in SERIES if (value := getattr(self, column)) is not None}

    @model_validator(mode="after")
    def _names_a_series_and_an_issue(self) -> Self:
        if not self.where:
            raise ValueError("names no model or config")
        if not _ISSUE_LINK.fullmatch(self.issue):
            name = " ".join(self.where.values())
            raise ValueError(f"{name} needs `issue`: a link to an issue, not to a pull request")
        return self


class Pattern(_Section):
    """A team's own failure cause: an RE2 expression that is tried on each log line."""

    model_config = ConfigDict(str_strip_whitespace=False)

    cause: str = Field(min_length=1)
    regex: str = Field(min_length=1, max_length=2000)
    owner: Literal["infra", "product", "model"] = "product"
    advice: str = ""
    example: str = ""

    @model_validator(mode="after")
    def _compiles_and_matches(self) -> Self:
        try:
            empty, example = pc.match_substring_regex(pa.array(["", self.example]), self.regex).to_pylist()
        except pa.ArrowInvalid as error:
            raise ValueError(f"the regex of {self.cause!r} is not valid RE2: {error}") from None
        if empty:
            raise ValueError(f"the regex of {self.cause!r} matches an empty line")
        if self.example and not example:
            raise ValueError(f"the regex of {self.cause!r} does not match its example")
        return self


class AlertSettings(_Section):
    confirm_after: int = Field(default=2, ge=1)
    high_impact: float | None = Field(default=None, ge=0)  # None scales it to the project
    high_models: list[str] = []
    expect_runs: bool = True  # False for an archive, whose runs are meant to have stopped
    webhook: SecretStr | None = None


class ServerSettings(_Section):
    user_header: str | None = None


class Settings(_Section):
    main_branch: str = "main"
    convention: ConventionName = "benchlens"
    dashboard_url: WebAddress | None = None
    repository: WebAddress | None = None
    repositories: dict[str, WebAddress] = {}
    git_repo: LocalFolder | None = None
    git_repos: dict[str, LocalFolder] = {}
    paths: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = DEFAULT_GROUPS
    metrics: dict[str, MetricSettings] = {}
    disabled: list[Disabled] = []
    patterns: list[Pattern] = []
    alerts: AlertSettings = AlertSettings()
    server: ServerSettings = ServerSettings()

    @field_validator("groups")
    @classmethod
    def _keep_default_groups(cls, groups: dict[str, list[str]]) -> dict[str, list[str]]:
        return {name: models for name, models in (DEFAULT_GROUPS | groups).items() if models}

    @field_validator("metrics")
    @classmethod
    def _drop_units_from_names(cls, metrics: dict[str, MetricSettings]) -> dict[str, MetricSettings]:
        return {split_unit(name)[0]: choices for name, choices in metrics.items()}

    def metric(self, key: str, unit: str = "") -> Metric:
        """Return the table's entry, or what the name and unit imply, with this team's choices applied."""
        name, own_unit = name_and_unit(key)
        metric = METRICS.get(name) or inferred_metric(name, own_unit or unit)
        choices = self.metrics[name].model_dump(exclude_none=True) if name in self.metrics else {}
        if "gate" in choices or ("better" in choices and name not in METRICS):
            choices.setdefault("gated", True)
        if "gate" in choices:
            choices["floor"] = choices["gate"]
        if "better" in choices:
            choices["inferred"] = False
        if own_unit:
            choices |= {
                "name": key,
                "label": f"{choices.get('label', metric.label)} in {own_unit}",
                "unit": own_unit,
            }
        return replace(metric, **choices) if choices else metric

    def branch_of(self, stated: str) -> str:
        """A run that states no branch is on the main branch."""
        return stated or self.main_branch

    def repository_of(self, project: str) -> str | None:
        address = self.repositories.get(project, self.repository)
        return address and address.rstrip("/")


def load_settings(path: str | Path | None = None) -> Settings:
    """Read `path`, else $BENCHLENS_CONFIG, else benchlens.toml in the working folder if there is one."""
    path = path or os.environ.get("BENCHLENS_CONFIG")
    if not path and not Path(FILE_NAME).is_file():
        return Settings()
    file = Path(path or FILE_NAME)
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Settings.model_validate(content, context=file.parent)
    except OSError as error:
        raise BenchlensError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BenchlensError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BenchlensError(f"{file} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise BenchlensError(f"{file}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """Say what was refused without echoing the input, which may hold a secret."""

    def one(problem: Any) -> str:
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        unknown = problem["type"] == "extra_forbidden"
        message = "unknown setting" if unknown else problem["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message

    return "; ".join(map(one, error.errors()))
