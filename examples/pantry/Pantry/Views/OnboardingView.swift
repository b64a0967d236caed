import SwiftUI
import UserNotifications

struct OnboardingView: View {
    @Environment(AppState.self) private var state
    @State private var pageIndex = 0

    private var page: OnboardingPage { OnboardingPage.allCases[pageIndex] }

    var body: some View {
        VStack(spacing: 16) {
            Spacer()
            Image(systemName: page.symbol).font(.system(size: 52))
            Text(page.title).font(.title.bold())
            Text(page.message).foregroundStyle(.secondary)
            stepCounter
            Spacer()
            if page == OnboardingPage.allCases.last {
                enableButton
                skipButton
            } else {
                continueButton
            }
        }
        .padding(20)
    }

    private var stepCounter: some View {
        Text("Step \(pageIndex + 1) of \(OnboardingPage.allCases.count)").font(.caption)
    }

    private var continueButton: some View {
        PrimaryButton("Continue") {
            pageIndex += 1
        }
    }

    private var enableButton: some View {
        PrimaryButton("Enable reminders") {
            Task {
                let center = UNUserNotificationCenter.current()
                _ = try? await center.requestAuthorization(options: [.alert, .sound])
                state.finishOnboarding()
            }
        }
    }

    private var skipButton: some View {
        Button("Not now", action: state.finishOnboarding)
    }
}
