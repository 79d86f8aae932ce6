# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Peat as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 500000 # Pa
k_normal: 56840 # N/m
b_normal: 715 # N s/m
k_tangent: 43405 # N/m
b_tangent: 625 # N s/m
