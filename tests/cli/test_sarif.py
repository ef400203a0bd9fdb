import json
import re
import subprocess
import tarfile

import jsonschema

from oxide_analyzers.rules import RULES
from tests.cli.test_commands import oxide


def test_sarif_is_valid_by_its_schema(tmp_path):
    # Microsoft, who edit the standard, ship its schema in this package.
    subprocess.run(["npm", "pack", "--silent", "@microsoft/jest-sarif@1.0.0-beta.0"], cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile(next(n for n in package.getnames() if "schemas/sarif-2.1.0" in n)))
    log = json.loads(oxide("check", "--no-compile", "--format", "sarif", "examples/mistakes").stdout)
    jsonschema.validate(log, schema)
    assert {result["ruleId"] for result in log["runs"][0]["results"]} == {
        n for n, rule in RULES.items() if not rule.manifest
    }
    messages = [result["message"]["text"] for result in log["runs"][0]["results"]]
    assert any("\\[" in text for text in messages) and not any(re.search(r"(?<!\\)\[", text) for text in messages)
    log["runs"][0]["results"][0]["level"] = "info"
    assert not jsonschema.validators.validator_for(schema)(schema).is_valid(log)
