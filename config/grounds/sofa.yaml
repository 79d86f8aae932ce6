format_version: 1
description: >-
  A low sofa bed from 0.8 m ahead: six cushions, 12 cm thick and 3 cm apart, on a rigid frame of
  10 cm.
origin: chosen
law: rigid
friction: 0.7
blocks: # m
  - { ground: rigid, centre: [1.76, 0.0], size: [1.92, 1.63, 0.1], edge_radius: 0.01 }
  - { ground: mattress, centre: [1.11, -0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
  - { ground: mattress, centre: [1.11, 0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
  - { ground: mattress, centre: [1.76, -0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
  - { ground: mattress, centre: [1.76, 0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
  - { ground: mattress, centre: [2.41, -0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
  - { ground: mattress, centre: [2.41, 0.415], size: [0.62, 0.8, 0.12], edge_radius: 0.03 }
