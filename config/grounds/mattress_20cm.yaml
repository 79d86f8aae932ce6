format_version: 1
description: A mattress of 2 by 1.6 m, 20 cm thick, on a rigid floor from 0.8 m ahead.
origin: chosen
law: rigid
friction: 0.7
blocks:
  - { ground: mattress, centre: [1.8, 0.0], size: [2.0, 1.6, 0.2], edge_radius: 0.03 } # m
