# HIMLoco's Go1 task. Versions and forks with hip_reduction 0.5 need half the hips' action_scale.
format_version: 1
joints: FL_first_by_leg
period: 0.02
observation:
  - {term: command, scale: [2.0, 2.0, 0.25]}
  - {term: angular_velocity, scale: 0.25}
  - gravity
  - joint_position
  - {term: joint_velocity, scale: 0.05}
  - last_action
frames: [0, 1, 2, 3, 4, 5]
observation_limit: 100
stand_pose: [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5]
kp: 40
kd: 1
action_scale: 0.25
