"""Loading, checking and running a policy file."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from soft_locomotion.control import check_record, contract
from soft_locomotion.control.check_record import CheckRecord
from soft_locomotion.control.observation import observation_size
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.paths import user_path
from soft_locomotion.files.resources import read_file, share_directory
from soft_locomotion.files.settings import check_format_version, parse_settings
from soft_locomotion.util.arrays import Array

POLICY_SIZE_LIMIT = 64 << 20
_EXAMPLE_TOLERANCE = 1e-4  # processors round differently; damage shows up far above this
_FATAL_ONLY = 4


class Policy:
    """A policy file, run by onnxruntime on the calling thread.

    Attributes:
        metadata: all that the file says about itself.
        content: the file's bytes.
        sha256: of the file without the result of its check, so that a check does not change it.
            Nodes and bags identify a policy by this.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        content: bytes | None = None,
        task: contract.Task | None = "walking",
    ) -> None:
        """Load the file at `path`, or the shipped policy of that name; by default `go1_soft`.

        If the file's `content` is given, `path` only names it. A policy for another task than
        `task` is refused; None takes any.
        """
        shipped = {file.stem: file for file in (share_directory() / "policies").glob("*.onnx")}
        name = path or "go1_soft"
        self.path = shipped.get(str(name)) or user_path(name)
        if content is None:
            content = read_file(self.path, "policy", POLICY_SIZE_LIMIT)
        self.content = content
        self._session = _open_session(content, self.path)
        self.metadata = _read_metadata(self._session, self.path)
        if task not in (None, own := self.metadata.contract.task):
            tasks = f"for {own}, not for {task}".replace("_", " ")
            raise SoftLocomotionError(f"{self.path} is a policy {tasks}")
        outputs = {output.name for output in self._session.get_outputs()}
        self._outputs = contract.OUTPUT_NAMES[: 1 + (contract.OUTPUT_NAMES[1] in outputs)]
        self._check_examples()
        entries = self._session.get_modelmeta().custom_metadata_map
        self._check_text: str | None = entries.get(check_record.METADATA_KEY)
        entry = b"" if self._check_text is None else check_record.metadata_entry(self._check_text)
        self._without_check = content.replace(entry, b"")
        self.sha256 = hashlib.sha256(self._without_check).hexdigest()

    def check_record(self) -> CheckRecord | None:
        """Return the stored result of `policy check`, or None if there is none.

        Raises:
            SoftLocomotionError: if the result is damaged, too new, or not that of this policy.
        """
        if self._check_text is None:
            return None
        return check_record.decode_record(self._check_text, self.sha256, self.path)

    def content_with(self, record: CheckRecord) -> bytes:
        """Return the file's bytes, with `record` in place of any earlier result."""
        text = check_record.encode_record(record, self.sha256)
        return self._without_check + check_record.metadata_entry(text)

    def infer(self, observation: Array) -> tuple[Array, Array | None]:
        """Return (n, 12) actions and any (n, 11) estimates for (n, size) float32 observations."""
        feed = {contract.INPUT_NAME: np.ascontiguousarray(observation)}
        action, *estimate = self._session.run(self._outputs, feed)
        return action, estimate[0] if estimate else None

    def _check_examples(self) -> None:
        """This also warms the session up, so that the first control step is not a slow one."""
        size = observation_size(self.metadata.contract.observation)
        for example in self.metadata.examples:
            try:
                observation = np.array(example.observation, np.float32).reshape(1, size)
                action, estimate = self.infer(observation)
            except Exception:  # onnxruntime's errors have no narrower base
                raise SoftLocomotionError(
                    f"{self.path}: its network does not take the {size} values that it lists"
                ) from None
            fits = action.shape == (1, 12)
            fits &= estimate is None or estimate.shape == (1, contract.ESTIMATE_SIZE)
            if not (fits and np.allclose(action, example.action, 0.0, _EXAMPLE_TOLERANCE)):
                raise SoftLocomotionError(
                    f"{self.path}: damaged; its network does not give the answers stored with it"
                )


def new_session(content: bytes) -> Any:
    """Return onnxruntime's session for an ONNX file's bytes, which runs on the calling thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    return onnxruntime.InferenceSession(
        content, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def _open_session(content: bytes, path: Path) -> Any:
    try:
        return new_session(content)
    except Exception:  # onnxruntime's errors have no narrower base
        raise SoftLocomotionError(
            f"{path}: not a whole ONNX model; the file is cut short, damaged or of another kind"
        ) from None


def _read_metadata(session: Any, path: Path) -> contract.Metadata:
    try:
        text = session.get_modelmeta().custom_metadata_map.get(contract.METADATA_KEY)
        values = None if text is None else dict(json.loads(text))
    except (ValueError, TypeError):
        raise SoftLocomotionError(f"{path}: damaged; its metadata is not a JSON object") from None
    if values is None:
        raise SoftLocomotionError(
            f"{path}: an ONNX model without a policy's metadata; "
            "bring it in with 'soft-locomotion policy import'"
        )
    check_format_version(values.pop("format_version", None), contract.FORMAT_VERSION, path)
    return parse_settings(contract.Metadata, values, path)
