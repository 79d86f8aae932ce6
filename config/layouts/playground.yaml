# MuJoCo Playground's Go1 joystick task.
format_version: 1
joints: FR_first_by_leg
period: 0.02
observation:
  [linear_velocity, angular_velocity, gravity, joint_position, joint_velocity, last_action, command]
velocity_at: [-0.01592, -0.06659, -0.00617] # the IMU
stand_pose: [0.1, 0.9, -1.8, -0.1, 0.9, -1.8, 0.1, 0.9, -1.8, -0.1, 0.9, -1.8]
kp: 35
kd: 0.5
action_scale: 0.5
command_limit: [1.5, 0.8, 1.2]
