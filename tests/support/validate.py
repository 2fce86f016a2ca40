"""Prints whether each YAML file meets the JSON Schema that is named first."""

import json
import sys
from pathlib import Path

import jsonschema  # type: ignore
import yaml  # type: ignore

# As in YAML 1.2, which editors follow, `on` is a word.
for letter in "oO":
    yaml.SafeLoader.yaml_implicit_resolvers.pop(letter)
schema = json.loads(Path(sys.argv[1]).read_text())
validator = jsonschema.validators.validator_for(schema)
validator.check_schema(schema)
for path in sys.argv[2:]:
    print(path, validator(schema).is_valid(yaml.safe_load(Path(path).read_text())))
