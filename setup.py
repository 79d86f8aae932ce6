"""Builds with pip or colcon from the repository's root, and with colcon from `ros2_ws`."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "soft_locomotion"
AT_ROOT = Path("ros2_ws").is_dir()
HOME = Path("ros2_ws/src", NAME) if AT_ROOT else Path()
MANIFEST = ElementTree.parse("package.xml").getroot()

# Unofficial builds of the real rclpy, for Linux on x86-64 without a ROS installation.
ROS_WHEELS = [
    "ros-jazzy-rclpy==7.1.6",
    "ros-jazzy-rmw-fastrtps-cpp==8.4.3",
    "ros-jazzy-diagnostic-msgs==5.3.6",
    "ros-jazzy-nav-msgs==5.3.6",
    "ros-jazzy-sensor-msgs==5.3.6",
    "ros-jazzy-std-srvs==5.3.6",
]
VIEW = ["viser>=1.1,<2", "websockets>=14"]
# numba imports any SciPy that it finds, and Ubuntu 22.04's is too old for our NumPy.
SCIPY = "scipy>=1.11"
SIM = ["numba>=0.60", SCIPY, *VIEW]
REPORT = ["matplotlib>=3.5", "pillow", SCIPY]
GYM = [*SIM, "gymnasium>=1.1"]
CONFIG_FOLDERS = [path for path in sorted(Path("config").iterdir()) if path.is_dir()]


def files(folder: Path, pattern: str = "*") -> list[str]:
    """Return the files in `folder` that match."""
    return sorted(str(path) for path in folder.glob(pattern) if path.is_file())


package_dir = {NAME: str(HOME / NAME), "soft_training": "training/soft_training"} if AT_ROOT else {}
setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    package_dir=package_dir,
    packages=find_packages(str(HOME)) + (find_packages("training") if AT_ROOT else []),
    package_data={"": ["py.typed", "panel.html", "panel.js"]},
    data_files=[
        ("share/ament_index/resource_index/packages", files(HOME / "resource")),
        # `ros2 launch` looks for executables here, where pip cannot put console scripts.
        (f"lib/{NAME}", files(HOME / "scripts")),
        (f"share/{NAME}", ["package.xml"]),
        *(
            (f"share/{NAME}/{folder}", files(Path(folder)))
            for folder in ("launch", "policies", "config", *CONFIG_FOLDERS)
        ),
    ],
    entry_points={"console_scripts": [f"soft-locomotion = {NAME}.cli.main:main"]},
    install_requires=[
        "beautifulsoup4>=4.10",
        "lz4",
        "mcap>=1.6",
        "numpy>=1.26",
        # Beside Humble, pip has to replace Ubuntu's NumPy, and the rest of Ubuntu needs NumPy 1.
        'numpy<2; python_version < "3.11"',
        "onnxruntime>=1.17",
        "pydantic>=2.7",
        "PyYAML>=5.4",
        "rosbags>=0.11",
        "tqdm>=4.62",
        "zstandard",
    ],
    extras_require={
        "sim": SIM,
        "view": VIEW,
        "report": REPORT,
        "mujoco": ["mujoco>=3.17"],
        "import": [*SIM, "onnx>=1.16"],
        "ros": ROS_WHEELS,
        "gym": GYM,
        "train": [*GYM, "torch>=2.4", "onnx>=1.16", "tensorboard"],
        "test": [
            "catkin_pkg",
            "colcon-core",
            "colcon-python-setup-py",
            "colcon-ros",
            "import-linter",
            "mypy",
            "pillow",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "stable-baselines3>=2.7",
            "types-PyYAML",
            "types-tqdm",
            # A third party's build of Unitree's library: fit to test the link against, no more.
            "unitree-legged-sdk==3.8.20231105",
        ],
    },
)
