# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Loose clay as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 3000000 # Pa
k_normal: 341040 # N/m
b_normal: 1752 # N s/m
k_tangent: 260430 # N/m
b_tangent: 1531 # N s/m
