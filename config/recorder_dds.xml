<?xml version="1.0" encoding="UTF-8"?>
<!-- For the recorder, under Fast DDS. It receives by UDP alone, where the kernel keeps the messages
     for a reader that is stopped. In shared memory they are dropped after a second, and a reader
     that is stopped at the wrong moment holds a lock that the writers need. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="recorder" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <builtin>
        <discovery_config>
          <!-- A handshake that is missed is tried again at the next announcement. -->
          <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
