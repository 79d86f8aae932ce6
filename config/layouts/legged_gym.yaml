# legged_gym's A1 task without the height scan. It has no Go1 task, so check the pose and gains.
format_version: 1
joints: FL_first_by_leg
period: 0.02
observation:
  - {term: linear_velocity, scale: 2.0}
  - {term: angular_velocity, scale: 0.25}
  - gravity
  - {term: command, scale: [2.0, 2.0, 0.25]}
  - joint_position
  - {term: joint_velocity, scale: 0.05}
  - last_action
observation_limit: 100
stand_pose: [0.1, 0.8, -1.5, -0.1, 0.8, -1.5, 0.1, 1.0, -1.5, -0.1, 1.0, -1.5]
kp: 20
kd: 0.5
action_scale: 0.25
