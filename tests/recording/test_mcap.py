"""Our MCAP files, as the `mcap` and `rosbags` libraries read them."""

import errno

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.rosbag2.storage_mcap import McapReader

from halocline._recording.mcap import McapWriter

MESSAGES = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 700_000_000), st.binary(max_size=99)), max_size=30)


def fill(file, messages):
    """Returns what was written."""
    time, channels, written = 5, {}, []
    for topic, gap, data in messages:
        if topic not in channels:
            schema = (f"a/msg/Type{topic % 2}", "ros2msg", "uint8[] data")
            channels[topic] = file.add_channel(f"/t{topic}", schema, "cdr", {"offered_qos_profiles": ""})
        time += gap + 1
        file.write(channels[topic], time, data)
        written.append((f"/t{topic}", time, data))
    file.flush()
    return written


def read(path):
    with path.open("rb") as file:
        found = [(channel.topic, each.log_time, each.data) for _, channel, each in make_reader(file).iter_messages()]
    other = McapReader(path)
    other.open()
    assert [(connection.topic, time, data) for connection, time, data in other.messages(other.connections)] == found
    other.close()
    return found


@given(MESSAGES)
def test_what_is_written_is_read_back_with_and_without_the_index(tmp_path_factory, messages):
    file = McapWriter(path := tmp_path_factory.mktemp("bag") / "a.mcap", "ros2", "tests")
    written = fill(file, messages)
    assert read(path) == written
    file.finish("about", {"key": "välue"})
    file.close()
    assert read(path) == written
    with path.open("rb") as stream:
        reader = make_reader(stream)
        assert reader.get_summary().statistics.message_count == len(written)
        assert [(each.name, each.metadata) for each in reader.iter_metadata()] == [("about", {"key": "välue"})]
        later = [each.log_time for _, _, each in reader.iter_messages(topics=["/t1"], starting_at=10**9)]
    assert later == [time for topic, time, _ in written if topic == "/t1" and time >= 10**9]


def test_it_opens_in_the_middle_of_any_write_of_data(tmp_path):
    file, copy, seen = McapWriter(path := tmp_path / "a.mcap", "ros2", "tests"), tmp_path / "copy.mcap", []
    put = file._write_at

    def put_in_halves(offset, data):
        if offset is None:
            put(None, data[: len(data) // 2])
            copy.write_bytes(path.read_bytes())
            seen.append(read(copy))
            data = data[len(data) // 2 :]
        put(offset, data)

    file._write_at = put_in_halves
    written = fill(file, [(n % 3, 400_000_000, bytes([n]) * 50) for n in range(12)])
    file.finish("about", {})
    assert all(each == written[: len(each)] for each in seen)
    assert sorted({len(each) for each in seen}) == [0, 4, 8, 12]


@pytest.mark.parametrize("room", [100, 700, 1500, 2500])
def test_a_full_disk_leaves_a_readable_prefix(tmp_path, room):
    file = McapWriter(path := tmp_path / "a.mcap", "ros2", "tests")
    put = file._write_at

    def put_if_it_fits(offset, data):
        # A hole takes no room, so it is the data that does not fit, and not the new end.
        if offset is None and file._file.tell() + len(data) > room:
            raise OSError(errno.ENOSPC, "No space left on device")
        put(offset, data)

    file._write_at = put_if_it_fits
    with pytest.raises(OSError, match="No space"):
        fill(file, [(0, 100_000_000, bytes([n]) * 50) for n in range(40)])
    kept = read(path)
    assert [data[0] for _, _, data in kept] == list(range(file.counts.total()))
    assert room / 2 - 100 < path.stat().st_size <= room + 50
