PYTHON ?= python3
# A sourced ROS 2 wins. It gets an environment of its own, which sees the system's packages and
# never has the rclpy wheels, whose libraries would mix with its own.
SOURCED_ROS := $(if $(ROS_DISTRO),$(shell $(PYTHON) -c 'import rclpy' 2>/dev/null && echo yes))
VENV ?= $(if $(SOURCED_ROS),.venv-$(ROS_DISTRO),.venv)
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
HAS_ROS := $(BIN)/python -c 'import rclpy' 2>/dev/null
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST

.PHONY: sim test lint bench

sim: $(VENV)/.sim $(VENV)/.ros
	@if $(HAS_ROS); then \
		$(BIN)/soft-locomotion launch sim ground:=mattress_20cm duration:=17 page_wait:=20; \
	else \
		echo "rclpy cannot be had on this machine, so this is one walk without ROS."; \
		$(BIN)/soft-locomotion walk --ground mattress_20cm; \
	fi

# The tests start hundreds of processes, each of which would compile the package anew where
# PYTHONDONTWRITEBYTECODE is set, as in many containers.
test: lint
	$(BIN)/python -m compileall -q ros2_ws/src/soft_locomotion/soft_locomotion training
	$(BIN)/python -m pytest -m 'not real_time' --numprocesses 3 --dist loadfile
	$(BIN)/python -m pytest -m real_time

# The annotations are written for NumPy 2's types, and Humble's Python has NumPy 1.
lint: $(VENV)/.test $(VENV)/.ros
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	if $(BIN)/python -c 'import numpy; exit(numpy.__version__ < "2")'; then $(BIN)/mypy; fi
	$(BIN)/lint-imports

bench: $(VENV)/.test $(VENV)/.ros
	$(BIN)/soft-locomotion bench --parts quick startup
	$(BIN)/soft-locomotion evaluate --parts goals
	$(BIN)/python benchmarks/backends.py
	$(BIN)/python benchmarks/robot_link.py
	$(BIN)/python benchmarks/bag_latency.py
	$(BIN)/python benchmarks/bags.py
	$(BIN)/python benchmarks/gymnasium_step.py
	$(BIN)/python benchmarks/lattice.py
	$(BIN)/python benchmarks/soft_block.py

# With Python 3.10's own pip, resolving the test extra under the constraints takes over ten minutes.
$(VENV)/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or later is needed; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(if $(SOURCED_ROS),--system-site-packages) $(VENV)
	$(INSTALL) 'pip>=24'
	@touch $@

$(VENV)/.sim: $(VENV)/.made setup.py constraints.txt
	$(INSTALL) --editable '.[sim]'
	@touch $@

$(VENV)/.test: $(VENV)/.sim
	$(INSTALL) --editable '.[train,report,mujoco,test]'
	@touch $@

# A failure here is no error: `sim` then walks without ROS, and `test` fails on the import.
$(VENV)/.ros: $(VENV)/.sim
	@if $(HAS_ROS) || $(INSTALL) --editable '.[ros]' 2>$(VENV)/ros.log; then touch $@; \
	else echo "The rclpy wheels did not install; $(VENV)/ros.log says why."; fi
