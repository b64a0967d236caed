import SwiftUI

struct PaywallView: View {
    @Environment(Subscription.self) private var subscription
    @Environment(\.dismiss) private var dismiss
    @State private var chosen = Plan.monthly
    @State private var isSubscribed = false
    @State private var foundNothing = false

    private var nothingToRestore: LocalizedStringKey { "No purchases found" }

    var body: some View {
        NavigationStack {
            VStack(spacing: 12) {
                if isSubscribed {
                    ProWelcomeView()
                } else {
                    Image(systemName: "star").font(.system(size: 40))
                    paywallHeading
                    ForEach(Plan.offered, id: \.self) { plan in
                        PlanCard(plan: plan, isChosen: plan == chosen) { chosen = plan }
                    }
                    if Plan.offered.isEmpty {
                        failureNote
                    }
                    Spacer()
                    subscribeButton
                    restoreButton
                }
            }
            .padding(20)
            .toolbar { closeButton }
            .alert(nothingToRestore, isPresented: $foundNothing) {}
        }
    }

    private var paywallHeading: some View {
        Text("Choose your plan").font(.title.bold())
    }

    private var failureNote: some View {
        Text("Something went wrong").foregroundStyle(.red)
    }

    private var subscribeButton: some View {
        PrimaryButton("Subscribe") {
            subscription.buy(chosen)
            isSubscribed = true
        }
    }

    private var restoreButton: some View {
        Button("Restore Purchases") {
            isSubscribed = subscription.plan != nil
            foundNothing = !isSubscribed
        }
    }

    private var closeButton: some View {
        Button("Close") { dismiss() }
    }
}
