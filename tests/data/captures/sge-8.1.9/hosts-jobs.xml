<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <Queue-List>
      <name>all.q@sge-head</name>
      <qtype>BIP</qtype>
      <slots_used>2</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>0.44922</load_avg>
      <arch>lx-amd64</arch>
      <resource name="gpu" type="qc">1</resource>
      <job_list state="running">
        <JB_job_number>2111</JB_job_number>
        <JAT_prio>0.50000</JAT_prio>
        <JB_name>sleep</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T11:33:23</JAT_start_time>
        <slots>2</slots>
        <tasks>3</tasks>
        <full_job_name>sleep</full_job_name>
        <requested_pe name="smp">2</requested_pe>
        <granted_pe name="smp">2</granted_pe>
        <hard_request name="gpu" resource_contribution="0.000000">1</hard_request>
        <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>short.q@sge-head</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>4</slots_total>
      <load_avg>0.44922</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
  </queue_info>
  <job_info>
  </job_info>
</job_info>
