<?xml version="1.0" encoding="UTF-8"?>
<!--
  A Fast DDS profile for large images. A 720p frame is 2.8 MB, and the default shared memory segment is 0.5 MB.
  Give it to the simulator and to every node that takes images:

    export FASTRTPS_DEFAULT_PROFILES_FILE=THIS_FILE FASTDDS_DEFAULT_PROFILES_FILE=THIS_FILE

  Between machines, Linux caps the socket buffers: sysctl -w net.core.rmem_max=8388608 net.core.wmem_max=8388608
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>8388608</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
