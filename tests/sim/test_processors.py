import re

import pytest
from llvmlite import binding
from numba.core import codegen, config

from soft_locomotion.robot.description import go1
from soft_locomotion.sim.native import stepping
from soft_locomotion.sim.native.kernel import trace
from soft_locomotion.sim.native.table import Model
from soft_locomotion.util.lanes import native_width


@pytest.mark.parametrize(
    ("features", "width"),
    [
        ("+avx,+avx2,+avx512f", 16),
        ("+avx,+avx2,-avx512f", 8),
        ("-avx,+sse4.2", 4),
        ("+fp-armv8,+neon", 4),
        ("", 4),  # LLVM cannot tell on some systems
    ],
)
def test_the_width_follows_the_processor(monkeypatch, features, width):
    monkeypatch.setattr(config, "CPU_FEATURES", None)
    monkeypatch.setattr(codegen, "get_host_cpu_features", lambda: features)
    assert native_width.__wrapped__() == width


def test_the_physics_compiles_to_neon_without_a_library_call():
    module = trace(Model(go1(), width=4), stepping.advance)
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        target = binding.Target.from_triple("aarch64-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip("this build of llvmlite has no aarch64 target")
    assembly = target.create_target_machine(opt=0).emit_assembly(
        binding.parse_assembly(str(module))
    )
    assert len(re.findall(r"\tfm(?:ul|la)\tv\d+\.4s", assembly)) > 1000
    assert not re.search(r"\tbl\t|\tfmul\ts\d", assembly)
