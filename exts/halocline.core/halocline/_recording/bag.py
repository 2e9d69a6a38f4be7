"""A rosbag2 folder in MCAP storage, which stays readable if the disk fills."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, cast

import yaml
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.metadata import dump_qos_v8
from rosbags.rosbag2.storage_mcap import McapWriter

from halocline._messages.ros import Message, typestore
from halocline._recording.files import write_whole
from halocline._recording.salvage import close_mcap

_VERSION: Final = 8
_CHUNK = 100_000
"""The most bytes that a full disk can lose, since a chunk is written all at once."""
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


class BagWriter:
    def __init__(self, folder: Path, distro: str) -> None:
        self._folder, self._store, self._damaged = folder, typestore(distro), False
        self.offset = 0
        """From a message's stamp to the time that it is filed under [ns]."""
        self._writer = Writer(folder, version=_VERSION, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[str, Any] = {}

    def write(self, message: Message) -> None:
        try:
            if message.topic not in self._connections:
                self._connections[message.topic] = self._writer.add_connection(
                    message.topic,
                    message.type,
                    typestore=self._store,
                    offered_qos_profiles=[_LATCHED] * message.latched,
                )
            self._writer.write(self._connections[message.topic], self.offset + message.nanoseconds, message.data)
            storage = cast(McapWriter, self._writer.storage)
            if storage.chunk.bio.tell() > _CHUNK:
                storage.close_chunk()
        except BaseException:
            self._damaged = True
            raise

    def close(self, make_room: Callable[[], None]) -> None:
        """If writing has failed, or fails now, what reached the disk is kept. A failure now is raised afterwards."""
        if self._damaged:
            return self._salvage(make_room)
        try:
            self._writer.close()
        except OSError:
            self._salvage(make_room)
            raise

    def _salvage(self, make_room: Callable[[], None]) -> None:
        with suppress(OSError):
            self._writer.abort()
        make_room()
        (self._folder / "metadata.yaml.tmp").unlink(missing_ok=True)
        path = self._folder / f"{self._folder.name}.mcap"
        counts, last = close_mcap(path)

        def extent() -> dict[str, Any]:
            start, duration = {"nanoseconds_since_epoch": 0}, {"nanoseconds": last}
            return {"starting_time": start, "duration": duration, "message_count": sum(counts.values())}

        topics = [
            {
                "topic_metadata": {
                    "name": connection.topic,
                    "type": connection.msgtype,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": dump_qos_v8(connection.ext.offered_qos_profiles),
                    "type_description_hash": connection.digest,
                },
                "message_count": counts[connection.id],
            }
            for connection in self._connections.values()
            if counts[connection.id]
        ]
        information = {
            "version": _VERSION,
            "storage_identifier": "mcap",
            "relative_file_paths": [path.name],
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "files": [{"path": path.name, **extent()}],
            "custom_data": None,
            "ros_distro": "rosbags",
            **extent(),
        }
        write_whole(
            self._folder / "metadata.yaml", yaml.safe_dump({"rosbag2_bagfile_information": information}).encode()
        )
