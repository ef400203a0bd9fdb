import json

from tests.cli.test_commands import oxide


def test_it_says_what_works_and_how_to_mend_the_rest(programs, monkeypatch):
    monkeypatch.setenv("CUDA_OXIDE_LLC", str(programs("llc", "print('LLVM version 19.1.0')")))
    done = oxide("doctor", "--format", "json")
    report = json.loads(done.stdout)
    checks = {check["name"]: check for check in report["checks"]}
    features = {feature["name"]: feature for feature in report["features"]}
    assert done.returncode == 0 and checks["rustc"]["ok"] and checks["ptxas"]["ok"] and features["Proofs"]["works"]
    assert "19.1.0" in checks["llc"]["detail"] and checks["llc"]["fix"] == "rustup component add llvm-tools"
    assert "llc" in features["Build with cargo-oxide"]["lacks"]
    assert all(check["ok"] or check["fix"] for check in checks.values())


def test_without_rustc_only_the_rules_work(tmp_path):
    (tmp_path / "oxide-lsp.toml").write_text('[compile]\nrustc = "/no/such/rustc"')
    done = oxide("doctor", tmp_path)
    assert done.returncode == 1 and "yes  Diagnostics" in done.stdout and "no   Proofs (needs rustc)" in done.stdout
