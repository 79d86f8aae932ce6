# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Sand as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 80000000 # Pa
k_normal: 9094395 # N/m
b_normal: 9047 # N s/m
k_tangent: 6944811 # N/m
b_tangent: 7906 # N s/m
