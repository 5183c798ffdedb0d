<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <Queue-List>
      <name>all.q@sge-head</name>
      <qtype>BIP</qtype>
      <slots_used>6</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>0.39307</load_avg>
      <arch>lx-amd64</arch>
      <job_list state="running">
        <JB_job_number>9</JB_job_number>
        <JAT_prio>0.25794</JAT_prio>
        <JB_name>train</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T10:56:26</JAT_start_time>
        <slots>2</slots>
        <full_job_name>train</full_job_name>
        <requested_pe name="smp">2</requested_pe>
        <granted_pe name="smp">2</granted_pe>
        <hard_request name="h_rt" resource_contribution="0.000000">7200</hard_request>
        <hard_request name="h_vmem" resource_contribution="0.000000">1G</hard_request>
        <hard_request name="gpu" resource_contribution="0.000000">1</hard_request>
        <hard_req_queue>all.q</hard_req_queue>
        <binding>NONE</binding>
      </job_list>
      <job_list state="running">
        <JB_job_number>10</JB_job_number>
        <JAT_prio>0.25000</JAT_prio>
        <JB_name>paused</JB_name>
        <JB_owner>alice</JB_owner>
        <state>s</state>
        <JAT_start_time>2026-12-25T10:56:26</JAT_start_time>
        <slots>1</slots>
        <full_job_name>paused</full_job_name>
        <binding>NONE</binding>
      </job_list>
      <job_list state="running">
        <JB_job_number>11</JB_job_number>
        <JAT_prio>0.25000</JAT_prio>
        <JB_name>bobs</JB_name>
        <JB_owner>bob</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T10:56:26</JAT_start_time>
        <slots>1</slots>
        <full_job_name>bobs</full_job_name>
        <binding>NONE</binding>
      </job_list>
      <job_list state="running">
        <JB_job_number>12</JB_job_number>
        <JAT_prio>0.25000</JAT_prio>
        <JB_name>sweep</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T10:56:27</JAT_start_time>
        <slots>1</slots>
        <tasks>1</tasks>
        <full_job_name>sweep</full_job_name>
        <binding>NONE</binding>
      </job_list>
      <job_list state="running">
        <JB_job_number>12</JB_job_number>
        <JAT_prio>0.25000</JAT_prio>
        <JB_name>sweep</JB_name>
        <JB_owner>alice</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-25T10:56:27</JAT_start_time>
        <slots>1</slots>
        <tasks>2</tasks>
        <full_job_name>sweep</full_job_name>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>short.q@sge-head</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>4</slots_total>
      <load_avg>0.39307</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>17</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>huge</JB_name>
      <JB_owner>alice</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-25T10:56:28</JB_submission_time>
      <slots>64</slots>
      <full_job_name>huge</full_job_name>
      <requested_pe name="smp">64</requested_pe>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>13</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>nolog</JB_name>
      <JB_owner>alice</JB_owner>
      <state>Eqw</state>
      <JB_submission_time>2026-12-25T10:56:27</JB_submission_time>
      <slots>1</slots>
      <full_job_name>nolog</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>14</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>exit100</JB_name>
      <JB_owner>alice</JB_owner>
      <state>Eqw</state>
      <JB_submission_time>2026-12-25T10:56:27</JB_submission_time>
      <slots>1</slots>
      <full_job_name>exit100</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>12</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>sweep</JB_name>
      <JB_owner>alice</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-25T10:56:27</JB_submission_time>
      <slots>1</slots>
      <tasks>3-6:1,9,10</tasks>
      <full_job_name>sweep</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>15</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>after</JB_name>
      <JB_owner>alice</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T10:56:28</JB_submission_time>
      <slots>1</slots>
      <full_job_name>after</full_job_name>
      <predecessor_jobs_req>9</predecessor_jobs_req>
      <predecessor_jobs>9</predecessor_jobs>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>16</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>heldafter</JB_name>
      <JB_owner>alice</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T10:56:28</JB_submission_time>
      <slots>1</slots>
      <full_job_name>heldafter</full_job_name>
      <predecessor_jobs_req>9</predecessor_jobs_req>
      <predecessor_jobs>9</predecessor_jobs>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>18</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>%lt;a&gt;&amp;&quot;b</JB_name>
      <JB_owner>alice</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T10:56:28</JB_submission_time>
      <slots>1</slots>
      <full_job_name>%lt;a&gt;&amp;&quot;b</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>19</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>later</JB_name>
      <JB_owner>alice</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-25T10:56:28</JB_submission_time>
      <slots>1</slots>
      <full_job_name>later</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>20</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>latin</JB_name>
      <JB_owner>alice</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T10:56:29</JB_submission_time>
      <slots>1</slots>
      <full_job_name>latin</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>21</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>many</JB_name>
      <JB_owner>alice</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-25T10:56:29</JB_submission_time>
      <slots>1</slots>
      <tasks>1-75000:1</tasks>
      <full_job_name>many</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>1</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>ok</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>ok</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>2</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>exit3</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>exit3</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>3</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>segv</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>segv</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>7</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>done</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <tasks>1-3:1</tasks>
      <full_job_name>done</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>8</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>exit139</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>exit139</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>4</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>late</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>late</full_job_name>
      <hard_request name="h_rt" resource_contribution="0.000000">1</hard_request>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>5</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>removed</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>removed</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>6</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>killed</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:16</JB_submission_time>
      <slots>1</slots>
      <full_job_name>killed</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="zombie">
      <JB_job_number>12</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JB_name>sweep</JB_name>
      <JB_owner>alice</JB_owner>
      <state>z</state>
      <JB_submission_time>2026-12-25T10:56:27</JB_submission_time>
      <slots>1</slots>
      <tasks>7,8</tasks>
      <full_job_name>sweep</full_job_name>
      <binding>NONE</binding>
    </job_list>
  </job_info>
</job_info>
