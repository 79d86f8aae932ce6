format_version: 1
description: A coarse lattice, which is quick to simulate.
law: lattice
length: 1.2
width: 1.2
thickness: 0.2
spacing: 0.1
layers: 2
density: 50
firmness: 15000
viscosity: 200
cover: 3000
mu_k: 0.7
mu_s: 0.9
