"""The Inductor models, configs and CI jobs of the sample."""

from dataclasses import dataclass
from typing import NamedTuple

CUDAGRAPHS = "inductor_with_cudagraphs"
DEFAULT = "inductor_no_cudagraphs"
DYNAMIC = "inductor_dynamic"
AOT = "inductor_aot_inductor"
AUTOTUNE = "inductor_max_autotune"
GPU, CPU = "cuda_h100", "cpu_x86"


class Model(NamedTuple):
    """A model and its usual figures when training on the GPU."""

    name: str
    batch_size: int
    speedup: float
    eager_ms: float
    compile_s: float
    eager_gb: float
    graph_breaks: int = 0


SUITES = {
    "torchbench": [
        Model("BERT_pytorch", 16, 2.6, 44, 48, 2.9),
        Model("basic_gnn_gcn", 1, 1.2, 9, 11, 1.1, graph_breaks=6),
        Model("densenet121", 4, 2.7, 51, 112, 0.7),
        Model("dlrm", 1024, 1.7, 4, 8, 4.4),
        Model("hf_T5", 8, 1.9, 118, 44, 17.2),
        Model("hf_Whisper", 8, 1.5, 27, 25, 3.1),
        Model("llama", 32, 1.8, 21, 31, 2.2),
        Model("mobilenet_v2", 96, 1.5, 42, 63, 5.1),
        Model("moco", 32, 1.3, 56, 70, 4.0),
        Model("nanogpt", 1, 2.2, 19, 23, 1.6),
        Model("resnet50", 32, 1.4, 29, 46, 3.0),
        Model("stable_diffusion_text_encoder", 1, 2.0, 24, 34, 2.7, graph_breaks=1),
    ],
    "huggingface": [
        Model("AlbertForMaskedLM", 4, 1.7, 164, 29, 15.8),
        Model("BartForCausalLM", 4, 1.4, 63, 33, 10.4),
        Model("BertForMaskedLM", 16, 1.6, 68, 35, 12.6),
        Model("DistillGPT2", 16, 1.9, 59, 22, 13.1),
        Model("ElectraForCausalLM", 32, 1.9, 55, 41, 11.9),
        Model("MobileBertForMaskedLM", 64, 2.4, 131, 121, 8.3),
        Model("RobertaForCausalLM", 16, 1.7, 71, 34, 12.7),
        Model("T5Small", 4, 1.7, 61, 43, 9.8),
        Model("XLNetLMHeadModel", 8, 1.9, 207, 79, 52.4, graph_breaks=2),
    ],
    "timm_models": [
        Model("beit_base_patch16_224", 64, 1.4, 58, 32, 7.2),
        Model("convnext_base", 64, 1.4, 97, 49, 10.9),
        Model("deit_base_distilled_patch16_224", 64, 1.3, 51, 29, 6.5),
        Model("ghostnet_100", 128, 1.9, 66, 138, 3.4),
        Model("inception_v3", 128, 1.5, 93, 104, 7.1),
        Model("mobilevit_s", 64, 1.6, 62, 126, 7.6),
        Model("repvgg_a2", 128, 1.3, 49, 52, 3.2),
        Model("tf_efficientnet_b0", 128, 1.5, 64, 96, 6.3),
        Model("vit_base_patch16_224", 64, 1.3, 50, 28, 6.4),
    ],
}


class Config(NamedTuple):
    backend: str
    suite: str
    dtype: str
    mode: str
    device: str

    def stem(self, target: str) -> str:
        return "_".join([*self, target])

    @property
    def torch_device(self) -> str:
        return self.device.partition("_")[0]


CONFIGS = [
    *(
        Config(backend, suite, "amp", "training", GPU)
        for backend in (CUDAGRAPHS, DEFAULT)
        for suite in SUITES
    ),
    *(
        Config(backend, suite, "bfloat16", "inference", GPU)
        for backend in (CUDAGRAPHS, DYNAMIC, AOT, AUTOTUNE)
        for suite in SUITES
    ),
    *(Config(CUDAGRAPHS, suite, "float16", "inference", GPU) for suite in ("huggingface", "timm_models")),
    *(Config(DEFAULT, suite, "amp", "inference", CPU) for suite in ("torchbench", "huggingface")),
]


@dataclass(frozen=True)
class Job:
    """One CI shard: it runs every config of its suite and device on its share of the models."""

    suite: str
    device: str
    shard: int = 1
    shards: int = 1

    @property
    def name(self) -> str:
        return f"inductor_{self.suite.removesuffix('_models')}_perf_{self.device}"

    @property
    def runner(self) -> str:
        return "linux.aws.h100" if self.device == GPU else "linux.24xl.spr-metal"

    @property
    def models(self) -> list[Model]:
        models = SUITES[self.suite]
        return models[len(models) * (self.shard - 1) // self.shards : len(models) * self.shard // self.shards]


JOBS = [
    Job("torchbench", GPU, 1, 2),
    Job("torchbench", GPU, 2, 2),
    Job("huggingface", GPU),
    Job("timm_models", GPU),
    Job("torchbench", CPU),
    Job("huggingface", CPU),
]
