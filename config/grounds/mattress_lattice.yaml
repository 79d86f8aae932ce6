format_version: 1
description: A mattress of masses and springs, in which one foot's dent reaches the next.
origin: chosen
law: lattice
length: 1.4 # m; the block moves along under the robot, which never reaches its edge
width: 1.4 # m
thickness: 0.24 # m
spacing: 0.05 # m between masses
layers: 3
density: 50 # kg/m3
firmness: 25000 # Pa: an even pressure, over the share of the thickness that it takes away
viscosity: 250 # Pa s
cover: 5000 # N/m added to each spring along the top, which spreads a dent
mu_k: 0.7
mu_s: 0.9
