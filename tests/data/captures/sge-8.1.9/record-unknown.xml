<?xml version='1.0'?>
<unknown_jobs >
    <ST_name>99</ST_name>
</unknown_jobs>
