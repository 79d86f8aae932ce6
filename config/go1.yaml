# The Unitree Go1. Masses, inertias, geometry and limits are those of Unitree's URDF
# (unitreerobotics/unitree_ros, BSD-3-Clause) unless a comment says otherwise.
# SI units. Frames: x forward, y left, z up, all aligned with the trunk's at zero joint angles.
# An inertia is [xx, yy, zz, xy, xz, yz] about the part's centre of mass.
format_version: 1

trunk:
  mass: 5.204
  centre: [0.0223, 0.002, -0.0005]
  inertia: [0.0168128557, 0.063009565, 0.0716547275, -0.0002296769, -0.0002945293, -4.18731e-05]

# The robot collides as spheres and capsules. The trunk is two capsules along x, with this
# length, distance between their axes, and diameter. A hip and a foot are spheres of their link's
# tip_radius, a thigh is a capsule of its tip_radius, and a calf is one of shin_radius.
trunk_size: [0.3762, 0.0935, 0.114]
# The capsules go on by this much at the front and at the rear. That is to the face, where the URDF
# has its sensors, and to the back of the rear hip motors, as in MuJoCo Menagerie's Go1.
head_and_tail: [0.088, 0.046]
shin_radius: 0.01 # as in MuJoCo Menagerie's Go1

# The front right leg. The left legs mirror it in y; the rear hips also mirror it in x.
hip:
  origin: [0.1881, -0.04675, 0.0]
  link:
    mass: 0.591
    centre: [-0.005657, 0.008752, -0.000102]
    inertia: [0.000334008405, 0.000619101213, 0.00040057614, 1.0826066e-05, 1.290732e-06, -1.643194e-06]
  rotor: # fixed in the parent link
    mass: 0.089
    centre: [0.11215, -0.04675, 0.0]
    inertia: [0.000111842, 5.9647e-05, 5.9647e-05, 0.0, 0.0, 0.0]
  gear_ratio: 6.33 # the motor's nominal reduction; not in the URDF
  stops: [-0.863, 0.863]
  target_range: [-0.863, 0.863] # where the URDF's range and the SDK's overlap
  max_torque: 23.7
  max_speed: 30.1
  tip_radius: 0.046 # the thigh motor's housing

thigh:
  origin: [0.0, -0.08, 0.0]
  link:
    mass: 0.92
    centre: [-0.003342, 0.018054, -0.033451]
    inertia: [0.004431760472, 0.004485671726, 0.000740309489, -5.7496807e-05, -0.000218457134, -0.000572001265]
  rotor:
    mass: 0.089
    centre: [0.0, 0.00015, 0.0]
    inertia: [5.9647e-05, 0.000111842, 5.9647e-05, 0.0, 0.0, 0.0]
  gear_ratio: 6.33
  stops: [-0.686, 4.501]
  target_range: [-0.663, 2.966]
  max_torque: 23.7
  max_speed: 30.1
  tip_radius: 0.017 # the knee: half the thigh's depth

calf:
  origin: [0.0, 0.0, -0.213]
  link:
    mass: 0.135862
    centre: [0.006197, 0.001408, -0.116695]
    inertia: [0.001088793059, 0.001100428748, 2.4787446e-05, -2.55679e-07, 7.117814e-06, 2.077264e-06]
  rotor:
    mass: 0.089
    centre: [0.0, 0.03235, 0.0]
    inertia: [5.9647e-05, 0.000111842, 5.9647e-05, 0.0, 0.0, 0.0]
  gear_ratio: 9.495 # 1.5 times the others', as its torque limit is
  stops: [-2.818, -0.888]
  target_range: [-2.721, -0.888]
  max_torque: 35.55
  max_speed: 20.06
  tip_radius: 0.02 # the foot

foot: # fixed in the calf
  mass: 0.06
  centre: [0.0, 0.0, -0.213]
  inertia: [9.6e-06, 9.6e-06, 9.6e-06, 0.0, 0.0, 0.0]

# What drives the joints: a model from robot/actuator.py, and its parameters if it has any.
actuator: {model: servo}

# The values that other public Go1 models use; Unitree's URDF has zeros.
joint_friction: 0.2
joint_damping: 0.01

# s by which the speed that a motor reports trails its angle. Public logs of one Go1 show 6 to 11 ms.
speed_filter: 0.008

# Chosen, not measured: the share of max_speed up to which a motor gives its full torque.
full_torque_speed_fraction: 0.5

# Hip, thigh and calf of the front right leg when the robot lies on its belly. Chosen.
folded_pose: [-0.35, 1.2, -2.72]
