"""The interface of the package oarpy: a program for it runs by importing from `oartui.oarpy` instead."""

from oartui.oarpy import oarjob, oarresource, oarshell, timeutils

__all__ = ["oarjob", "oarresource", "oarshell", "timeutils"]
