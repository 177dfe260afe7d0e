"""All secrets here are made up."""

import pytest

from benchlens.masking import masked, masked_bytes

RANDOM = "q7Zp2LmX9vB4nK8sT1wY6cR3dF5gH0jAeUiO"
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM}\nAb3=\n-----END RSA PRIVATE KEY-----"

SECRETS = [
    ("+ HF_TOKEN=hf_FAKEnew python run.py", "+ HF_TOKEN=*** python run.py"),
    ("export DB_PASSWORD='two words'; ls", "export DB_PASSWORD='***'; ls"),
    ("MY_TOKEN=s3cr!t run --token abc --hub_token=abc", "MY_TOKEN=*** run --token *** --hub_token=***"),
    ("DB_PASS=1234; ls", "DB_PASS=***; ls"),
    (f"HF_TOKEN_READ={RANDOM} OPENAI_KEY=1{RANDOM}", "HF_TOKEN_READ=*** OPENAI_KEY=***"),
    (f"  AWS_SECRET_ACCESS_KEY: a/{RANDOM}", "  AWS_SECRET_ACCESS_KEY: ***"),
    (
        f"run --hf-token {RANDOM} --api-key=abc --password x -v",
        "run --hf-token *** --api-key=*** --password *** -v",
    ),
    (f"Command '['run', '--token', '{RANDOM}']' died", "Command '['run', '--token', '***']' died"),
    (f'{{"accessToken": "{RANDOM}", "password":"a b"}}', '{"accessToken": "***", "password":"***"}'),
    (r'"{\"password\": \"abc\"}"', r'"{\"password\": \"***\"}"'),
    (f"Namespace(token='{RANDOM}', n=1)", "Namespace(token='***', n=1)"),
    (f"curl -H 'Authorization: Bearer {RANDOM}' x", "curl -H 'Authorization: Bearer ***' x"),
    ("> Cookie: a=b; session=c", "> Cookie: ***"),
    ("curl -s -u me:hunter2 x", "curl -s -u me:*** x"),
    ("docker login -u me -p hunter2 x", "docker login -u me -p *** x"),
    ("pip install -i https://me:p@ss@example.com/simple", "pip install -i https://me:***@example.com/simple"),
    (f"git clone https://{RANDOM}@example.com/a", "git clone https://***@example.com/a"),
    ("https://example.com/a?X-Amz-Signature=0f3a&v=1", "https://example.com/a?X-Amz-Signature=***&v=1"),
    ("https://hooks.slack.com/services/T0/B0/abc failed", "https://hooks.slack.com/services/*** failed"),
    (f"\x1b[33mtoken\x1b[0m=\x1b[32m{RANDOM}\x1b[0m", "\x1b[33mtoken\x1b[0m=\x1b[32m***\x1b[0m"),
    (f"\x1b[1mhf_{RANDOM} é", "\x1b[1m*** é"),
    *(
        (f"401 for {start}{RANDOM}.", "401 for ***.")
        for start in ("hf_", "ghp_", "github_pat_", "sk-", "xoxb-")
    ),
    (f"AKIA{'A1' * 8} eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", "*** ***"),
    (KEY, "-----BEGIN RSA PRIVATE KEY-----\n***\n***\n***\n-----END RSA PRIVATE KEY-----"),
]
HARMLESS = [
    "max_tokens=128 token_per_sec: 45.2 --max-new-tokens 100 TOKEN_PER_SEC=12345.678",
    "tokenizer=meta-llama/Llama-3 --tokenizer tokenizer.model TOKENIZERS_PARALLELISM=false",
    "eos_token_id=128001 pad_token='<|endoftext|>' eos_token=end_of_text time_to_first_token=0.123456789",
    "MAX_TOKEN=512 --eos-token end inter-token: 5ms token: hello",
    "ms/token: 12.345678ms, SyntaxError: Unexpected token: something",
    'HF_TOKEN=$HF_TOKEN PASSWORD="${PASSWORD}" --password-stdin HF_TOKEN=*** persist-credentials: false',
    "HF_TOKEN_PATH=secrets/hf.txt CACHE_KEY=linux-build-12 cache_key=fabc123456789 use_auth_token=True",
    "hf_Bert hf_T5_generate hf_xnnpack_custom_spda_kv_cache_8da4w task-runner-for-the-nightly-benchmarks",
    "https://example.com:8080/a@b ssh://git@example.com/a KeyError: 'password' joint_graph_pass=enabled",
]


@pytest.mark.parametrize(("text", "expected"), [*SECRETS, *((text, text) for text in HARMLESS)])
def test_secrets_are_masked_alike_in_a_line_and_in_a_long_file(text, expected):
    around = b"an ordinary line \xff\n" * 500
    assert masked(text) == masked(expected) == expected
    assert masked_bytes(around + f"{text}\n".encode() + around) == around + f"{expected}\n".encode() + around


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("env.HF_TOKEN", "hf_FAKEnew", "***"),
        ("password", 'a "b" c', "***"),
        ("PIP_INDEX_URL", "https://me:pw@example.com", "https://me:***@example.com"),
        ("max_tokens", "128", "128"),
        ("HF_TOKEN", "", ""),
    ],
)
def test_a_value_is_masked_by_its_name_or_its_content(name, value, expected):
    assert masked(value, name) == expected
