from django.http import HttpResponse
from django.urls import path


def count_visit(request):
    request.session["visits"] = request.session.get("visits", 0) + 1
    return HttpResponse(str(request.session["visits"]))


urlpatterns = [path("", count_visit)]
