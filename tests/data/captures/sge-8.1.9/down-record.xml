<?xml version='1.0'?>
<comunication_error >
    <AN_status>11</AN_status>
    <AN_text>unable to send message to qmaster using port 6444 on host &quot;sge-head&quot;: got send error</AN_text>
    <AN_quality>1</AN_quality>
</comunication_error>
