"""Django's admin as it comes, with a few users and a group in a throwaway database.

pip install django && ADMIN_PASSWORD=… python serve.py
"""

import os
import secrets
import tempfile

import django
from django.conf import settings
from django.core.management import call_command

PEOPLE = ["ada", "alan", "barbara", "dennis", "edsger", "frances", "grace", "linus", "margaret"]

urlpatterns = []


def set_up(database, **more):
    apps = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]
    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    settings.configure(
        DEBUG=True,
        SECRET_KEY=secrets.token_hex(),
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        USE_TZ=True,
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
        INSTALLED_APPS=[f"django.contrib.{app}" for app in apps],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.locale.LocaleMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
        **more,
    )
    django.setup()

    from django.contrib import admin
    from django.urls import path

    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0)


if __name__ == "__main__":
    if not (password := os.environ.get("ADMIN_PASSWORD")):
        raise SystemExit("Set ADMIN_PASSWORD, here and where the checks run.")
    with tempfile.TemporaryDirectory() as folder:
        set_up(f"{folder}/db.sqlite3")

        from django.contrib.auth.models import Group, User

        User.objects.create_superuser("admin", password=password)
        for name in PEOPLE:
            User.objects.create_user(name, f"{name}@example.test")
        # The admin counts a search's results only when it leaves some row out.
        Group.objects.create(name="Editors")
        call_command("runserver", os.environ.get("PORT", "8000"), use_reloader=False)
