<?xml version="1.0" encoding="UTF-8"?>
<!-- loopback.xml without shared memory, whose segments only their own user can write to. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <!-- Room for a few camera frames. The kernel caps it at net.core.rmem_max. -->
      <receiveBufferSize>16777216</receiveBufferSize>
      <maxInitialPeersRange>100</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ier" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>loopback</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <!-- A new node may be discovered only at the next announcement, by default 3 s later. -->
        <discovery_config>
          <leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement>
        </discovery_config>
        <metatrafficUnicastLocatorList><locator/></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
      </builtin>
    </rtps>
  </participant>
</profiles>
