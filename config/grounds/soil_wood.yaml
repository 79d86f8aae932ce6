# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Wood as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 13000000000 # Pa
k_normal: 1477839248 # N/m
b_normal: 115328 # N s/m
k_tangent: 1128531790 # N/m
b_tangent: 100781 # N s/m
