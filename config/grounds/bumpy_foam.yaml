format_version: 1
description: Foam with random bumps, up to 6 cm from trough to crest.
origin: chosen
bumps: { height: 0.06, width: 0.3 } # m
law: soft
k_min: 5000 # N/m at first touch
k_max: 10000 # N/m from depth l_t on
l_t: 0.05 # m
c_down: 150 # N s/m while sinking
c_up: 75 # N s/m while rising
mu_k: 0.8
mu_s: 1.0
v_coulomb: 0.02 # m/s
v_stribeck: 0.1 # m/s
