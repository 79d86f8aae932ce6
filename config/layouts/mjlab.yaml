# mjlab's velocity task. The joints, observation, pose, gains and scale are read from the ONNX
# file's metadata. These are the settings that it lacks.
format_version: 1
period: 0.02
grouped_by: term
history_starts_with: first_frame
velocity_at: [-0.01592, -0.06659, -0.00617] # the IMU
command_limit: [1.0, 1.0, 0.5] # as at the start of its curriculum
