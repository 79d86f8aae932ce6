format_version: 1
robot: paper
gait: gait_table_v1.csv
pattern: trot
ground: soil_peat
seconds: 0.8
time_step: 0.0002
control_period: 0.001
gaits:
  trot: { period: 0.3, duty: 0.6, offsets: [0.5, 0.0, 0.0, 0.5], stroke: 0.4, lift: 0.2 }
compared_orders: [[0, 1], [1, 1]]
paper:
  mass: 4
  stance_height: 0.24
  body: { size: [0.5, 0.3, 0.2], segments: 2, stiffness: 60, damping: 0.5 }
  leg:
    lengths: [0.15, 0.15]
    radius: 0.015
    density: 625
    foot_radius: 0.02
    foot_mass: 0.06
    rotor_inertia: 0.001
    max_torque: 10
  controller: { kp: 30, ki: 30, kd: 0.8, integral_order: 0.5, derivative_order: 0.9 }
go1:
  stance_height: 0.28
  controller: { kp: 100, ki: 100, kd: 3, integral_order: 0.9, derivative_order: 0.9 }
