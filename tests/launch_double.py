"""Stands in for the parts of ROS's `launch` and `launch_ros` that our launch files use.

Neither is in a package index. Where a ROS installation has them, the tests use those instead.
"""

import asyncio
import importlib.util
import json
import os
import runpy
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

_MODULES = {
    "launch": ("actions", "event_handlers", "launch_description_sources"),
    "launch_ros": ("actions", "parameter_descriptions"),
}


def install_unless_real():
    """This one module then answers to the names of them all."""
    if "launch_ros" not in sys.modules and not importlib.util.find_spec("launch_ros"):
        for package, parts in _MODULES.items():
            for name in (package, *(f"{package}.{part}" for part in parts)):
                sys.modules[name] = sys.modules[__name__]


class LaunchContext:
    def __init__(self, argv=()):
        self.argv, self.launch_configurations, self._locals = list(argv), {}, {}
        self.is_shutdown, self.asyncio_loop = False, None
        self.handlers, self.tasks, self.status = [], [], 0

    def get_locals_as_dict(self):
        return dict(self._locals)

    def extend_globals(self, values):
        self._locals.update(values)

    def visit(self, entities):
        for entity in entities or []:
            self.visit(entity.execute(self))

    def guarded(self, action):
        """An exception is logged, ends the launch, and makes its status 1."""
        try:
            action()
        except Exception as error:
            print(f"Caught exception in launch: {error}")
            self.status = 1
            self.shut_down()

    def shut_down(self):
        """Unlike the real one, this sends the nodes no signal. Our own handler has to end them."""
        if not self.is_shutdown:
            self.is_shutdown = True
            for handler in self.handlers:
                handler.on_shutdown(None, self)


class LaunchService:
    def __init__(self, *, argv=(), noninteractive=False):
        self._context, self._descriptions = LaunchContext(argv), []

    def include_launch_description(self, description):
        self._descriptions.append(description)

    def run(self):
        return asyncio.run(self._run())

    async def _run(self):
        context = self._context
        context.asyncio_loop = asyncio.get_running_loop()
        context.asyncio_loop.add_signal_handler(signal.SIGINT, context.shut_down)
        context.guarded(lambda: context.visit(self._descriptions))
        await asyncio.gather(*context.tasks)
        return context.status


class LaunchDescription:
    def __init__(self, entities):
        self.entities = entities

    def get_launch_arguments(self):
        return [entity for entity in self.entities if isinstance(entity, DeclareLaunchArgument)]

    def execute(self, context):
        return self.entities


class PythonLaunchDescriptionSource:
    def __init__(self, path):
        self.location = path

    def get_launch_description(self, context):
        return runpy.run_path(self.location)["generate_launch_description"]()


class IncludeLaunchDescription:
    def __init__(self, source, *, launch_arguments=()):
        self._source, self._arguments = source, launch_arguments

    def execute(self, context):
        """The file is loaded first. Then the arguments overwrite the outer ones, for good."""
        description = self._source.get_launch_description(context)
        context.extend_globals({"current_launch_file_path": self._source.location})
        return [*(SetLaunchConfiguration(*pair) for pair in self._arguments), description]


class SetLaunchConfiguration:
    def __init__(self, name, value):
        self._pair = {name: value}

    def execute(self, context):
        context.launch_configurations.update(self._pair)


class DeclareLaunchArgument:
    def __init__(self, name, *, default_value, description):
        self.name, self.description = name, description
        self.default_value = [SimpleNamespace(text=default_value)]

    def execute(self, context):
        context.launch_configurations.setdefault(self.name, self.default_value[0].text)


class OpaqueFunction:
    def __init__(self, *, function):
        self.execute = function


class Shutdown:
    def execute(self, context):
        context.shut_down()


class OnShutdown:
    def __init__(self, *, on_shutdown):
        self.on_shutdown = on_shutdown


class RegisterEventHandler:
    def __init__(self, handler):
        self._handler = handler

    def execute(self, context):
        context.handlers.append(self._handler)


class ParameterValue:
    def __init__(self, value, *, value_type):
        assert value_type in (bool, int, float, str)
        self.value = value


class Node(SimpleNamespace):
    return_code = None

    def execute(self, context):
        self.process_details = {}
        context.tasks.append(asyncio.ensure_future(self._run(context)))

    async def _run(self, context):
        program = Path(os.environ["AMENT_PREFIX_PATH"], "lib", self.package, self.executable)
        command = [*shlex.split(self.prefix), program, "--ros-args"]
        command += ["-r", f"__ns:={self.namespace}"]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            for parameters in self.parameters:
                values = {name: parameter.value for name, parameter in parameters.items()}
                json.dump({"/**": {"ros__parameters": values}}, file, ensure_ascii=False)
                command += ["--params-file", file.name]
            file.flush()
            environment = os.environ | self.additional_env
            process = await asyncio.create_subprocess_exec(*command, env=environment)
            self.process_details["pid"] = process.pid
            self.return_code = await process.wait()
        event = SimpleNamespace(returncode=self.return_code)
        context.guarded(lambda: context.visit(filter(None, [self.on_exit(event, context)])))
