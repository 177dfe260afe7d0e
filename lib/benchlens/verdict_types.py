"""What Benchlens can conclude. The values are what frames, JSON and CSV hold."""

from enum import StrEnum, auto


class Outcome(StrEnum):
    """What became of a series between two sides, in the order in which a comparison lists them."""

    NEW_FAILURE = "new_failure"
    MISSING = "missing"
    FAILING = "failing"
    FIXED = "fixed"
    COMPARED = "compared"
    NEW = "new"
    DISABLED = "disabled"
    NOT_RUN = "not_run"


class Verdict(StrEnum):
    """How one metric moved."""

    REGRESSED = "regressed"
    IMPROVED = "improved"
    CHANGED = "changed"  # beyond noise, but neither better nor worse
    UNCHANGED = "unchanged"
    NOT_COMPARABLE = "not_comparable"
    NOT_REPORTED = "not_reported"


MOVED = [Verdict.REGRESSED, Verdict.IMPROVED, Verdict.CHANGED]


class Reason(StrEnum):
    """Why a row got its outcome or verdict. `labels.REASONS` has the words."""

    BEYOND_NOISE = auto()
    WITHIN_NOISE = auto()
    PAST_FIXED = auto()
    WITHIN_FIXED = auto()
    WITH_ITS_CONFIG = auto()
    UNPROVEN = auto()
    UNCONFIRMED = auto()
    RETURNED = auto()
    NEAR_USUAL_LEVEL = auto()
    SAME_COMMIT = auto()
    EAGER_SLOWER = auto()
    EAGER_FASTER = auto()
    OTHER_SETUP = auto()
    COMPILE_CACHE = auto()
    NOT_AT_BASE = auto()
    NOT_AT_HEAD = auto()
    NO_SHARED_MODEL = auto()
    PASSES = auto()
    FAILS = auto()
    UNPAIRED_FAILURE = auto()
    FIXED = auto()
    ABSENT_AT_BASE = auto()
    FIRST_RESULT = auto()
    NO_DIRECTION = auto()
    ABSENT_AT_HEAD = auto()
    DISABLED = auto()
    PLANNED = auto()
    JOB_RAN = auto()
    SLOWER, FASTER, HIGHER, LOWER = auto(), auto(), auto(), auto()  # between two configs


class Gate(StrEnum):
    """The verdict on a whole comparison."""

    REGRESSED = "regressed"
    CANNOT_JUDGE = "cannot_judge"
    CLEAN = "clean"


class PeriodVerdict(StrEnum):
    """How a period went. A single config is only ever worse, better, flat or not judged."""

    WORSE = "worse"
    MOSTLY_WORSE = "mostly_worse"
    MIXED = "mixed"
    MOSTLY_BETTER = "mostly_better"
    BETTER = "better"
    FLAT = "flat"
    CANNOT_JUDGE = "cannot_judge"


class Tone(StrEnum):
    """The colour of an answer. GOOD is a claim: something was checked, and nothing contradicts it."""

    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    PLAIN = "plain"
