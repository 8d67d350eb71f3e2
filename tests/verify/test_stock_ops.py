"""TensorFlow's own ops are mostly right, so they show `verify`'s false alarms."""

import pytest

from tests.support.command import opwright
from tests.verify.projects import verify

pytestmark = pytest.mark.sweep

# Kinks, jumps, poles, ties, windows, lists, and integers that are axes or shapes.
SOUND = """
    Abs Acosh AddN BatchMatMulV2 BroadcastTo Ceil ConcatV2 Cross Cumsum Digamma Elu Floor
    FloorMod GatherV2 LeakyRelu Log LogSoftmax MatrixInverse Max Maximum MirrorPad OneHot Pack
    Pad Reciprocal Relu Relu6 Reshape Rint SelectV2 Sign Slice Split Sqrt StringJoin Tan
    Unique Unpack
"""


@pytest.mark.parametrize("target", ["opwright", "tensorflow"])
def test_sound_ops_raise_no_alarm(target, tmp_path, monkeypatch):
    flags = ["--package=stock", *(f"--only={name}" for name in SOUND.split())]
    assert (
        opwright("generate", f"--target={target}", *flags, cwd=tmp_path).returncode == 0
    )
    monkeypatch.chdir(tmp_path)
    _, _, reports = verify(*flags)

    assert reports.keys() == set(SOUND.split())
    # Many of TensorFlow's OpDefs do allow dtypes that have no kernel.
    alarms = {
        name: report.text
        for name, report in reports.items()
        if report.status != "passed" and report.kinds != ["no kernel"]
    }
    assert alarms == {}
    assert sum(x.status == "passed" for x in reports.values()) > len(flags) / 2


def test_a_small_opwright_tf_has_its_gradients_checked_on_the_tape(
    tmp_path, monkeypatch
):
    assert opwright("generate", "--only=Abs", cwd=tmp_path).returncode == 0
    monkeypatch.chdir(tmp_path)
    status, output, _ = verify("--only=Abs")
    assert status == 0
    assert "gradient for 'x', against finite differences" in output
