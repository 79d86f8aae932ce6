# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Concrete as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 30000000000 # Pa
k_normal: 3410398265 # N/m
b_normal: 175196 # N s/m
k_tangent: 2604304130 # N/m
b_tangent: 153097 # N s/m
