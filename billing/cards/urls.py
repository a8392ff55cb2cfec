from django.urls import path

from billing.cards import webhook

urlpatterns = [path("webhooks/stripe", webhook.receive)]
