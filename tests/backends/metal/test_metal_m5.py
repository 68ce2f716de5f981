"""The trial that decides whether tiles use matmul2d."""

from controls import on_another_mac

from support import each

M5 = {"family": 1010, "macos": 26, "macos minor": 2}
SCRIPT = """
from tinsmith import cli
a = np.arange(136 * 72).reshape(136, 72).astype(np.float16) % 5
with ts.profile() as profile:
    assert ((ts.asarray(a) @ a.T).numpy() == a @ a.T).all()
ts.exp(ts.ones(3))
print("matmul2d" if any("cooperative" in run.name for run in profile.kernels) else "plain")
cli.print_info()
"""


@each(
    "settings, fact, warnings",
    [
        (M5, "yes", 0),
        (M5 | {"macos minor": 1}, "no; it needs an M5 and macOS 26.2", 0),
        (M5 | {"family": 1009}, "no; it needs an M5 and macOS 26.2", 0),
        (M5 | {"fail matmul2d": 1}, "no; unit_trial<tiles::cooperative> did not compile", 1),
        (M5 | {"wrong matmul2d": 1}, "no; a trial product differs from the plain one", 1),
    ],
)
def test_matmul2d_is_used_only_if_it_passes(settings, fact, warnings):
    done = on_another_mac(settings, SCRIPT)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("matmul2d" if fact == "yes" else "plain")
    assert f"  matmul2d: {fact}" in done.stdout
    assert ("matrix unit: matmul2d" in done.stdout) == (fact == "yes")
    assert done.stderr.count("RuntimeWarning") == warnings
