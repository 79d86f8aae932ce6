# The mode machine's moves and guards. The guards themselves are in soft_locomotion/safety/guards.py.
# All values are chosen, and have been tried in simulation only.
format_version: 1

damping: 3.0 # N m s/rad; kd when passive or stopped, as in Unitree's own examples
scripted_kp: 60.0 # N m/rad while standing up and lying down
scripted_kd: 2.0 # N m s/rad while standing up and lying down
crouch_height: 0.1 # m from hip to foot centre, with the knees almost fully bent
lean_share: 0.7 # on a slope; 1 puts the feet straight below the trunk, farther than a policy leans
lean_time_constant: 0.15 # s; filters the tilt that scripted moves lean against

# The steps of standing up and of lying down.
tuck_seconds: 1.0 # to pull the feet under the hips
rise_seconds: 1.5 # to rise to the stand pose
hold_seconds: 0.3 # to hold it; longer than the policy's history, so that shows a standing robot
handover_seconds: 0.5 # to blend into the policy's targets and gains
lower_seconds: 1.5 # to lower the trunk
release_seconds: 1.5 # to let the stiffness go

# Before lying down, the policy stands until the legs are still.
still_joint_speed: 0.8 # rad/s, under which a joint counts as still
still_seconds: 0.3 # for which all joints have to be still
settle_timeout: 3.0 # s, after which the robot lies down anyway

# The policy runs only while the feet bear the weight. Their load comes from the joints' torques.
support_time_constant: 0.15 # s; filters the load
support_seconds: 0.3 # for which the load has to stay over or under a share
bearing_share: 0.55 # of the weight, from which the policy takes over; standing gives about 0.8
lifted_share: 0.2 # of the weight, under which the robot goes back to holding its pose

# Faults that stop the robot at once.
max_tilt: 1.1 # rad from the vertical; a 51% slope is 0.47
max_state_age: 0.05 # s without a valid state from the real robot
max_state_delay: 0.04 # s by which a state may come later than usual, and still count as valid
max_target_age: 0.07 # s from the sample that the newest joint targets answer
max_time_out_of_servo: 0.02 # s for which motors may ignore commands; a robot falls 2 mm in it
joint_range_margin: 0.15 # rad beyond the URDF's stops; a real folded knee has read 0.055 beyond
max_torque_share: 0.7 # of a motor's limit, for the averaged torque
torque_time_constant: 0.5 # s over which the torque is averaged
max_power: 600.0 # W; the sum of |torque x speed| over the joints, averaged
power_time_constant: 0.1 # s over which the power is averaged
max_rising_error: 0.6 # rad between a joint and its target while standing up

# Heat and battery: first a warning, then the robot lies down.
warn_temperature: 65.0 # degrees C of the hottest motor, above which it warns
max_temperature: 75.0 # degrees C, above which it lies down
warn_battery: 20.0 # percent, under which it warns
min_battery: 10.0 # percent, under which it lies down

# Standing up is refused until the robot has lain still.
quiet_seconds: 0.5 # for which it has to stay under the next two limits
quiet_joint_speed: 1.0 # rad/s of any joint
quiet_torque: 2.0 # N m of any joint, beyond what damping explains
quiet_trunk_speed: 0.5 # rad/s about any axis, for get_up and identify; a carried robot sways

# Getting up.
get_up_timeout: 6.0 # s, after which the robot is stopped
upright_seconds: 0.5 # for which it has to stand still, before the walking policy takes over
max_switch_time: 0.25 # s in which the controller has to change to the other policy

# Identifying. safety/chirp.py has the motion.
max_hanging_tilt: 0.35 # rad from the vertical
min_hanging_depth: 0.15 # m from the hips down to each foot; on its belly a Go1 has under 0.1
min_leg_gap: 0.03 # m between two legs on the way into the motion
chirp_margin: 0.2 # rad by which a joint may leave the range of its targets
max_free_torque: 4.0 # N m of any joint, averaged; about 20 N at the foot
touch_time_constant: 0.05 # s over which that torque is averaged
