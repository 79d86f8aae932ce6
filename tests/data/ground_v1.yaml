format_version: 1
description: The guest room's mattress, 20 cm
origin: measured
law: soft
k_min: 1800
k_max: 3500.5
l_t: 0.04
c_down: 80
c_up: 35
mu_k: 0.6
mu_s: 0.8
v_coulomb: 0.02
v_stribeck: 0.1
