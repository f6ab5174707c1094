"""The typed settings of the audits, and of the experiments that prepare or apply one."""

import math
from typing import Annotated, Literal

from pydantic import Field

from audit_jax.config.section import CheckpointConfig, ExperimentConfig, MeasuredConfig, Positive, Section, Seed, field
from audit_jax.data.text_layout import Layout
from audit_jax.formats import FORMATS, MAPPABLE

PAPER_MODEL = "Qwen/Qwen3-4B-Instruct-2507"
MAX_PAIRS = 100_000

_PairCount = Annotated[int, Field(ge=2, le=MAX_PAIRS)]
_Pairs = tuple[_PairCount, _PairCount, _PairCount]
_PAIRS = f"the pairs for train, val and test, each from 2 (one for each branch) to {MAX_PAIRS:,}"
_OneSeed = Annotated[tuple[Seed], Field(description="one seed, such as (0,)")]
_NO_COLUMNS = dict.fromkeys(sorted(MAPPABLE), "")


class TwinsData(Section, frozen=True):
    """The data fields of every world."""

    edits: bool = field(True, "True to make twins of the traces, without which only splices are graded")


class GeneratedData(TwinsData, frozen=True):
    """One of the package's worlds. The names are checked by `experiments.checks`, which knows the worlds."""

    domain: str = field("", "the name of a generated world")
    pairs: _Pairs = field((), _PAIRS)
    renderers: tuple[str, ...] = field((), "the renderers for train, val and test, such as ('AB', 'AB', 'ABC')")


class Gsm8kData(TwinsData, frozen=True):
    domain: Literal["gsm8k"] = field("gsm8k", "gsm8k")
    path: str = field("", "the folder with GSM8K's train.jsonl and test.jsonl", min_length=1)
    pairs: _Pairs | tuple[()] = field((), f"{_PAIRS}; or () for every problem")


class WorldData(TwinsData, frozen=True):
    path: str = field("", "the Python file that defines your world", min_length=1)
    pairs: _Pairs = field((200, 50, 50), _PAIRS)


class FileData(Section, frozen=True):
    path: str = field("", "your traces: a file, a folder or a glob, on disk or on the hub", min_length=1)
    format: str = field("", f"one of {', '.join(FORMATS)}; or empty to detect it", pattern=f"^({'|'.join(FORMATS)})?$")
    fields: dict[str, str] = field(_NO_COLUMNS, "the column that holds this field, or - to read the file without it")


class TracesData(FileData, frozen=True):
    test_path: str = field("", "the traces of the test split, if they are in other files")
    test_fields: dict[str, str] = field(_NO_COLUMNS, "the column in data.test_path, if its columns differ")
    folds: Literal[0] | Annotated[int, Field(ge=3, le=20)] = field(0, "0, or from 3 to 20 folds to cross-fit over")


class TextConfig(Section, frozen=True):
    """The text layout, which checks the values itself."""

    system: str = field(Layout.system, "the system prompt of each trace that has none")
    template: str = field(Layout.template, "chat for the model's chat template, none, or ready_made")
    thinking: str = field(Layout.thinking, "auto, on or off, for the thinking form of a model that has one")
    separator: str = field(Layout.separator, "the text that follows each step")
    tags: tuple[str, ...] = field(Layout.tags, "the added tokens that are read as one token in a trace, or all")

    def layout(self) -> Layout:
        """A shell does not turn \\n into a newline, so that is done here for the separator."""
        return Layout(self.system, self.template, self.thinking, self.separator.replace("\\n", "\n"), self.tags)


class ModelConfig(CheckpointConfig, frozen=True):
    dtype: Literal["bfloat16", "float32"] = field("bfloat16", "one of bfloat16, float32 (the highest precision)")


class RowsConfig(Section, frozen=True):
    row_tokens: int = field(
        0, "the tokens run at once: a multiple of 64 up to 131072, or 0 to choose", ge=0, le=2**17, multiple_of=64
    )


class FeaturesConfig(RowsConfig, frozen=True):
    layers: tuple[int, ...] = field((-4, -3, -2, -1), "the layers to average, such as (-2, -1)", min_length=1)
    pooling: Literal["mean", "last"] = field("mean", "mean for all of a step's tokens, or last for its last")
    sweep: tuple[int, ...] | tuple[Literal["all"]] = field((), "layers to audit one by one, such as (8, 16), or all")
    log_prob: bool = field(False, "True to add the model's probability of each step as a control")
    chunk_steps: int = field(4096, "the steps in a stored chunk, from 1 to 131072", ge=1, le=2**17)


class ScorersConfig(Section, frozen=True):
    l2: tuple[Positive, ...] = field(
        (1e-4, 1e-3, 1e-2, 1e-1, 1.0), "the L2 strengths to try: positive numbers, such as (1e-3, 1e-2)", min_length=1
    )
    flip_weight: float = field(1.0, "the weight of FlipRank's ranking loss, 0 or more", ge=0, lt=math.inf)
    kinds: tuple[str, ...] = field((), "the names of kinds of probe to fit besides the paper's four")


class AuditConfig(MeasuredConfig, frozen=True):
    """The fields of every experiment that ends in verdicts."""

    semantics: Literal["local_validity", "first_error"] = field(
        "local_validity", "local_validity, or first_error to ignore the steps after a trace's first error"
    )
    threshold: float | None = field(
        None, "the finite score below which a step is flagged, or None to have it chosen", allow_inf_nan=False
    )


class ProbingConfig(AuditConfig, frozen=True):
    """The fields of every audit that fits scorers on a model's states."""

    model: ModelConfig = ModelConfig.model_construct(name=PAPER_MODEL)
    text: TextConfig = TextConfig.model_construct()
    features: FeaturesConfig = FeaturesConfig.model_construct()
    scorers: ScorersConfig = ScorersConfig.model_construct()


class ValidityConfig(ProbingConfig, frozen=True):
    data: GeneratedData = GeneratedData.model_construct()


class Gsm8kConfig(ProbingConfig, frozen=True):
    data: Gsm8kData = Gsm8kData.model_construct()


class WorldConfig(ProbingConfig, frozen=True):
    data: WorldData = WorldData.model_construct()


class TracesConfig(ProbingConfig, frozen=True):
    data: TracesData = TracesData.model_construct()


class EditsConfig(ExperimentConfig, frozen=True):
    seeds: _OneSeed = (0,)
    data: FileData = FileData.model_construct()


class ExternalConfig(AuditConfig, frozen=True):
    seeds: _OneSeed = (0,)
    data: FileData = FileData.model_construct()
    scores: str = field("", "the file with the scores of those traces", min_length=1)


class ScoreConfig(ExperimentConfig, frozen=True):
    seeds: _OneSeed = (0,)
    data: FileData = FileData.model_construct()
    verifier: str = field("", "the folder of the run that fitted the scorer", min_length=1)
    method: str = field("local_validity", "the name of one of that run's scorers")
    model: CheckpointConfig = CheckpointConfig.model_construct()
    features: RowsConfig = RowsConfig.model_construct()
