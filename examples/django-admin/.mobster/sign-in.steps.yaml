steps:
  - Type "admin" into "Username"
  - Type "${ADMIN_PASSWORD}" into "Password"
  - Tap "Log in"
