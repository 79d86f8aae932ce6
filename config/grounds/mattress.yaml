format_version: 1
description: A mattress. A standing Go1 sinks about 17 mm.
origin: chosen
law: soft
k_min: 1500 # N/m at first touch
k_max: 3000 # N/m from depth l_t on
l_t: 0.05 # m
c_down: 60 # N s/m while sinking
c_up: 30 # N s/m while rising
mu_k: 0.7
mu_s: 0.9
v_coulomb: 0.02 # m/s
v_stribeck: 0.1 # m/s
