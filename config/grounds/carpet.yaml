format_version: 1
description: Carpet on underlay. A standing Go1 sinks about 1 mm.
origin: chosen
law: soft
k_min: 25000 # N/m at first touch
k_max: 60000 # N/m from depth l_t on
l_t: 0.01 # m
c_down: 300 # N s/m while sinking
c_up: 150 # N s/m while rising
mu_k: 0.8
mu_s: 1.0
v_coulomb: 0.02 # m/s
v_stribeck: 0.1 # m/s
