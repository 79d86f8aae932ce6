format_version: 1
base: go1
description: A new Go1 without a payload, as ../go1.yaml describes it
