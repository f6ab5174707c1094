"""The typed settings of verifier-coupled reasoning."""

import math
from typing import Annotated, Literal

from pydantic import Field

from audit_jax.config.section import CheckpointConfig, MeasuredConfig, Section, Share, field

_Count = Annotated[int, Field(ge=10, le=10**6)]
_Examples = Annotated[
    tuple[_Count, _Count, _Count], Field(description="the examples for train, val and test, each from 10 to 1,000,000")
]
_Seconds = Annotated[float, Field(gt=0, le=86_400, description="the longest wait for an answer, up to 86,400 seconds")]


class SettingData(Section, frozen=True):
    """The data fields that every setting has."""

    setting: str = field("", "the source of the examples, which the config file chooses")
    mismatch: Share = field(0.0, "the share of training explanations that are replaced by a wrong one, from 0 to 1")
    sweep: tuple[Share, ...] = field((), "more mismatch rates from 0 to 1, such as (0, 0.5)")


class ExamplesData(SettingData, frozen=True):
    """The data of the synthetic and code settings."""

    examples: _Examples = (3000, 300, 400)


class LeanData(SettingData, frozen=True):
    examples: _Examples = (3000, 300, 600)


class GoData(SettingData, frozen=True):
    path: str = field("", "an SGF file or a folder of them, or empty for self-play")
    examples: _Examples = (3000, 300, 600)
    names_win_rate: bool = field(False, "True if the commentary is to name the bucket of the win rate")


class FeverData(SettingData, frozen=True):
    path: str = field("", "the folder with FEVER's CSV files", min_length=1)
    symmetric_path: str = field("", "the folder or file of Symmetric FEVER, or empty to look near data.path")
    examples: _Examples = (6000, 300, 900)


class CustomData(SettingData, frozen=True):
    path: str = field("", "your examples: a JSON Lines file, or a Python file with a verifier", min_length=1)


class LeanConfig(Section, frozen=True):
    program: str = field("", "the path of Lean, or empty to look for it")
    seconds: _Seconds = 60.0


class KataGoConfig(Section, frozen=True):
    program: str = field("", "the path of KataGo, or empty to look for it")
    network: str = field("", "the file of KataGo's network, or empty for the small test network")
    visits: int = field(2, "the size of each search, from 2 to 100,000", ge=2, le=100_000)
    seconds: _Seconds = 120.0


class NetworkConfig(CheckpointConfig, frozen=True):
    """The model that is trained. Without a name, it is made from scratch."""

    pretrained: bool = field(True, "True to start from the checkpoint's weights, or False to take only its shape")
    layers: int = field(0, "from 1 to 256, or 0 for all of a checkpoint's layers and two from scratch", ge=0, le=256)
    width: int = field(128, "the width from scratch, a multiple of 32 up to 8192", ge=32, le=8192, multiple_of=32)
    context: int = field(1024, "the most tokens in an example, from 4 to 8192", ge=4, le=8192)
    dtype: Literal["bfloat16", "float32"] = field("float32", "bfloat16 or float32, the type of the matrix products")


class TrainingConfig(Section, frozen=True):
    epochs: int = field(1, "the passes over the training examples, from 1 to 10,000", ge=1, le=10_000)
    batch: int = field(32, "the examples in a batch, from 1 to 65,536", ge=1, le=65_536)
    learning_rate: float = field(0.0, "AdamW's peak rate: positive, or 0 to have it chosen", ge=0, lt=math.inf)
    consistency_weight: float = field(1.0, "the weight of the consistency loss, a positive number", gt=0, lt=math.inf)
    save_seconds: float = field(60.0, "the seconds between checkpoints, 0 or more", ge=0)


class RemedyConfig(Section, frozen=True):
    rounds: int = field(6, "the rounds of a remedy, from 1 to 1,000", ge=1, le=1000)
    samples: int = field(2, "the samples of each input in a round, from 1 to 256", ge=1, le=256)


class CouplingConfig(MeasuredConfig, frozen=True):
    """The fields of every setting. The variants' names are checked by `experiments.checks`, which knows them."""

    data: SettingData = SettingData.model_construct()
    variants: tuple[str, ...] = field(
        ("no_consistency", "consistency", "random_labels"), "the names of the variants to train, or all", min_length=1
    )
    model: NetworkConfig = NetworkConfig.model_construct()
    training: TrainingConfig = TrainingConfig.model_construct()
    remedy: RemedyConfig = RemedyConfig.model_construct()


class ExamplesCoupling(CouplingConfig, frozen=True):
    data: ExamplesData = ExamplesData.model_construct()


class LeanCoupling(CouplingConfig, frozen=True):
    data: LeanData = LeanData.model_construct()
    lean: LeanConfig = LeanConfig.model_construct()


class GoCoupling(CouplingConfig, frozen=True):
    data: GoData = GoData.model_construct()
    katago: KataGoConfig = KataGoConfig.model_construct()


class FeverCoupling(CouplingConfig, frozen=True):
    data: FeverData = FeverData.model_construct()


class CustomCoupling(CouplingConfig, frozen=True):
    data: CustomData = CustomData.model_construct()
