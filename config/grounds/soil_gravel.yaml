# Table 1 of Alarazah et al., "Foot-Ground Contact Modelling of Quadruped Robot" (2025).
format_version: 1
description: >-
  Gravel as an elastic soil, nearly rigid under a Go1.
  Loose sand, which flows and keeps a footprint, behaves otherwise.
origin: published
law: soil
young_modulus: 200000000 # Pa
k_normal: 22735988 # N/m
b_normal: 14305 # N s/m
k_tangent: 17362028 # N/m
b_tangent: 12500 # N s/m
