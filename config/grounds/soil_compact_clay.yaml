# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Compact clay as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 15000000 # Pa
k_normal: 1705199 # N/m
b_normal: 3917 # N s/m
k_tangent: 1302152 # N/m
b_tangent: 3423 # N s/m
