"""Crash-safe rosbag2 writer, in MCAP storage. The bag opens at any moment: after a kill, or once the disk is full."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2.metadata import dump_qos_v8

from halocline import __version__
from halocline._messages.ros import Message, typestore
from halocline._outputs import write_whole
from halocline._recording.mcap import McapFile

_VERSION = 8
_REFRESH = 1.0
"""The counts in metadata.yaml are brought up to date this often, by the wall clock [s]."""
_KEY = "rosbag2_bagfile_information"
_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _NEVER,
    _NEVER,
    QosLiveliness.AUTOMATIC,
    _NEVER,
    False,
)


def _yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper))


class BagWriter:
    def __init__(self, folder: Path, distro: str) -> None:
        self._path, self._distro, self._damaged = folder / f"{folder.name}.mcap", distro, False
        folder.mkdir(exist_ok=True)
        self._file = McapFile(self._path, "ros2", f"halocline-{__version__}")
        self._topics: dict[str, tuple[int, dict[str, str]]] = {}
        self._describe()

    def write(self, message: Message) -> None:
        file = self._file
        try:
            channel = (self._topics.get(message.topic) or self._add(message))[0]
            file.write(channel, message.nanoseconds, message.data)
            if file.chunks > self._chunks and (len(file.counts) > self._listed or time.monotonic() > self._due):
                self._describe()
        except BaseException:
            self._damaged = True
            raise

    def _add(self, message: Message) -> tuple[int, dict[str, str]]:
        store, qos = typestore(self._distro), {"offered_qos_profiles": dump_qos_v8([_LATCHED] * message.latched)}
        schema = (message.type, "ros2msg", store.generate_msgdef(message.type, ros_version=2)[0])
        about = {"name": message.topic, "type": message.type, "serialization_format": "cdr", **qos}
        about["type_description_hash"] = store.hash_rihs01(message.type)
        self._topics[message.topic] = self._file.add_channel(message.topic, schema, "cdr", qos), about
        return self._topics[message.topic]

    def _information(self) -> dict[str, Any]:
        file = self._file

        def extent() -> dict[str, Any]:
            start, duration = {"nanoseconds_since_epoch": file.first}, {"nanoseconds": file.last - file.first}
            return {"starting_time": start, "duration": duration, "message_count": file.counts.total()}

        return {
            "version": _VERSION,
            "storage_identifier": "mcap",
            "relative_file_paths": [self._path.name],
            "topics_with_message_count": [
                {"topic_metadata": about, "message_count": file.counts[channel]}
                for channel, about in self._topics.values()
                if channel in file.counts
            ],
            "compression_format": "",
            "compression_mode": "",
            "files": [{"path": self._path.name, **extent()}],
            "custom_data": None,
            "ros_distro": self._distro,
            **extent(),
        }

    def _describe(self) -> None:
        write_whole(self._path.with_name("metadata.yaml"), _yaml({_KEY: self._information()}).encode())
        self._chunks, self._listed, self._due = self._file.chunks, len(self._file.counts), time.monotonic() + _REFRESH

    def close(self, make_room: Callable[[], None]) -> None:
        """If writing has failed, or fails now, what reached the disk is kept, with no index."""
        try:
            if not self._damaged:
                self._file.flush()
                self._file.finish("rosbag2", {"serialized_metadata": _yaml(self._information())})
        finally:
            self._file.close()
            make_room()
            self._describe()
