"""Stand-ins for the message packages that have no wheels.

The node publishes ready bytes, and needs a class only to make its publisher. These lend it std_msgs/String's type
support, so the real bytes cross real DDS with the real QoS, and only the type's name on the wire is not the real one.
"""

from std_msgs.msg import String


def carrier(fields):
    class Carrier(String):
        @classmethod
        def get_fields_and_field_types(cls):
            return dict.fromkeys(fields.split())

    return Carrier
