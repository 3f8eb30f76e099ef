<?php
// Keeps a session locked until stdin ends. Usage: hold_session.php ID
session_id($argv[1]);
session_start() or exit(1);
echo "locked\n";
fgets(STDIN);
