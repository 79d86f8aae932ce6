<?xml version="1.0" encoding="UTF-8"?>
<!-- The nodes' settings for Fast DDS, unless FASTRTPS_DEFAULT_PROFILES_FILE names your own. -->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <!-- Fast DDS would print three errors about shared memory, which the nodes turn off on purpose.
       ROS still reports each call that fails. -->
  <log><use_default>FALSE</use_default></log>
  <profiles>
    <participant profile_name="soft_locomotion" is_default_profile="true">
      <rtps>
        <builtin>
          <discovery_config>
            <!-- A handshake that is missed is tried again at the next announcement. -->
            <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
          </discovery_config>
        </builtin>
      </rtps>
    </participant>
  </profiles>
</dds>
